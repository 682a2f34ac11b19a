"""Generated symbols: thousands of made-up signs, placards and logos for pretraining."""
