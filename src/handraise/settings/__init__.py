"""What a team and a service can be told, and where those settings come from."""
