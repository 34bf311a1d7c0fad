"""What a market is made of: products, consumers, their network, shelves and occasions."""
