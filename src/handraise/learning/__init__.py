"""What is learned from the experts' answers: memory, the student, the policy and adapters."""
