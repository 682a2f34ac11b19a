"""Training the aligner and the verifier, which compare a crop with any drawing."""
