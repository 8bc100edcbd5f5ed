"""What a plan would observe of the truth."""
