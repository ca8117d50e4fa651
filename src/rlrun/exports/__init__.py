"""From other tools' files to a policy, and back to a native folder."""
