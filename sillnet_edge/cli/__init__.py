"""The command line: parse, call, print, set the exit code. Commands import what they need late."""
