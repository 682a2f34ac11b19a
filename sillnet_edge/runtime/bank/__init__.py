"""The class bank: what each class looks like to the network, and when to say "unknown"."""
