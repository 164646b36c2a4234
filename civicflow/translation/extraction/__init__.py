"""Fields that a model extracts from text, each checked against the quotation that it rests on."""
