"""What every stage needs: errors, the cache, digests, text, and the writing of a user's files."""
