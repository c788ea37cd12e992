"""What a script would do instead of ``hueseg segment``: tifffile, sampled k-means, and a pyramid.

python benchmarks/slide_peer.py SLIDE LABELS
"""

import os
import sys

import numpy as np
import tifffile
from sklearn.cluster import KMeans


def main(slide, output):
    with tifffile.TiffFile(slide) as file, tifffile.TiffWriter(output, kind="ome") as labels:
        page, sample = file.pages[0], []
        for index in np.random.default_rng(0).integers(len(page.dataoffsets), size=256).tolist():
            file.filehandle.seek(page.dataoffsets[index])
            data = file.filehandle.read(page.databytecounts[index])
            sample.append(page.decode(data, index)[0][0, ::16, ::16].reshape(-1, 3))
        model = KMeans(3, n_init=1, random_state=0).fit(np.vstack(sample).astype(np.float32))
        half = np.zeros([-(-side // 2) for side in page.shape[:2]], np.uint8)

        def label(segment):
            pixels, (_, _, y, x, _), _ = segment
            tile = model.predict(pixels.reshape(-1, 3).astype(np.float32))
            tile = tile.astype(np.uint8).reshape(page.tile) + 1
            part = half[y // 2 :, x // 2 :][: tile.shape[0] // 2, : tile.shape[1] // 2]
            part[:] = tile[::2, ::2][: part.shape[0], : part.shape[1]]
            return tile

        tiles = page.segments(func=label, maxworkers=os.cpu_count(), buffersize=1 << 23)
        options = {"tile": page.tile, "compression": "zlib", "compressionargs": {"level": 1}}
        depth = int(np.ceil(np.log2(max(page.shape) / 1024)))
        labels.write(tiles, shape=page.shape[:2], dtype="u1", subifds=depth, **options)
        for level in range(depth):
            labels.write(half[:: 2**level, :: 2**level], subfiletype=1, **options)


if __name__ == "__main__":
    main(*sys.argv[1:])
