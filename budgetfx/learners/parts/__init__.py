"""What learners are made of: moments, layers, surrogates and the stacked trainer."""
