from glob import glob


def written_by_cells(cache, name):
    """Where this host has what running cells wrote as `name` in their sys.prefix, on either back end."""
    places = ("cell", "layer/upper", "layers/0/upper")
    return [path for place in places for path in glob(f"{cache}/scratch/*/*/{place}/{name}")]
