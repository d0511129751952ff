"""A batch of questions on its way: drafting, the gate, tickets and the expert."""
