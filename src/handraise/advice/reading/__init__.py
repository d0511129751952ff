"""From a person's words to constraints on a catalogue."""
