"""What the rows of fs/ stand on: one tree, one delaying relay, and the peers."""
