"""Back ends that write drafts, and the text encoder."""
