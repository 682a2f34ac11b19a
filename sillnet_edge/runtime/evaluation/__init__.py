"""Ways to judge a model: accuracy, speed, and pictures of what it sees."""
