"""How click signals compare with graded relevance."""
