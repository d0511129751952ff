"""A question's way: it is admitted, drafted, judged, and then released or put to a person."""
