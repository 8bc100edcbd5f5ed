"""The nouns that everything else shares: problems, plans, losses and errors."""
