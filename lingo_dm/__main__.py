import sys

from lingo_dm.cli import main

if __name__ == "__main__":
    sys.exit(main())
