"""The file that runs cells on a host with no network. Its program is `standalone`."""
