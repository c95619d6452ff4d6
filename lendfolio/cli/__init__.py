"""The `lendfolio` command. Each command parses its options, calls one operation and prints, importing only then."""
