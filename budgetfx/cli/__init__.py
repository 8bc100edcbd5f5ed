"""From words to Hydra to a verb. Only this folder knows Hydra, prints or exits."""
