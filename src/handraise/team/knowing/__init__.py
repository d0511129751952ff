"""What a team has learned, loaded from the store and refitted as answers come."""
