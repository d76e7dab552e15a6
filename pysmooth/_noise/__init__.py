"""How rows scatter about their mean, and how they depend on each other."""
