"""Who decides: the state that a policy reads, the policies, and the gate that applies the aim."""
