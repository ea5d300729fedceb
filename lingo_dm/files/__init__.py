"""Finding, opening and writing files, so that the layers below see only whole files and their bytes.

A *location* is what the user types: a path, a glob, a URL, or a member of an archive.

    for file in find_files("tar://*.tsv::https://example.org/corpus.tar.gz"):
        with file.open() as stream:  # decompressed; a file that is cut short raises a LingoError
            ...

`locations` resolves a location to files, with `globs`, `archives` and `web`. `file` opens one, and `streams`
checks that it is whole. `stamps` tells the cache whether a file has changed. `atomic` writes files and keeps
inputs from being overwritten. `credentials` keeps passwords and tokens out of whatever is shown or saved,
and `failures` turns the exceptions of disks, servers and codecs into messages.
"""
