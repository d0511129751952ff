"""What a browser uploads: files of questions, and catalogues."""
