"""Synthetic files in the formats of microscopes and scanners, which no library here writes.

Each has only the fields that its format's reader needs.
"""

import io
import itertools
import struct
import zlib

import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image

#: The ends of two of JPEG XR's names for pixel formats. Zeiss uses the second.
_XR_RGB, _XR_BGR = bytes.fromhex("3d77768dc90d"), bytes.fromhex("3d77768dc90c")
_CZI_MASK = bytes.fromhex("67eae3cbfc5b2b49a16aece378031448")


def tiles_of(image, side, overlap=0):
    """(y, x, pixels) of the tiles that cover an image."""
    starts = (range(0, length - overlap, side - overlap) for length in image.shape[:2])
    return [(y, x, image[y : y + side, x : x + side]) for y, x in itertools.product(*starts)]


def czi_tiles(image, side, *, at=(0, 0), factors=(1,), overlap=0, **where):
    """A scene's tiles for ``write_czi``, with a pyramid level for each factor."""
    return [
        (at[0] + y * f, at[1] + x * f, f, pixels, {"C": 0, "S": 0} | where)
        for f in factors
        for y, x, pixels in tiles_of(image[::f, ::f], side, overlap if f == 1 else 0)
    ]


def write_czi(path, tiles, *, jpeg_xr=None, zstd=False, scenes=(), channels="", size=0.5):
    """Tiles are (y, x, factor, pixels, coordinates), and then any mask of the valid pixels.

    ``jpeg_xr`` is a quality up to 1. With ``zstd``, low and high bytes are stored apart.
    """

    def segment(name, content):
        padded = content + bytes(-len(content) % 32)
        return struct.pack("<16sqq", name, len(padded), len(content)) + padded

    names = "".join(f'<Scene Index="{i}" Name="{name}"/>' for i, name in enumerate(scenes))
    scale = "".join(f'<Distance Id="{a}"><Value>{size}E-06</Value></Distance>' for a in "XY")
    xml = (
        "<ImageDocument><Metadata><Information><Image><Dimensions>"
        f"<Channels>{channels}</Channels><S><Scenes>{names}</Scenes></S></Dimensions></Image>"
        f"</Information><Scaling><Items>{scale}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    entries = []
    with path.open("wb") as file:
        file.write(bytes(32 + 512))
        for index, (y, x, factor, pixels, where, *masks) in enumerate(tiles):
            axes = [(b"X", x, pixels.shape[1], factor), (b"Y", y, pixels.shape[0], factor)]
            axes += [(name.encode(), start, 1, 1) for name, start in where.items()]
            axes += [(b"M", index, 1, 1)] * (factor == 1)
            kind = 3 * (pixels.ndim == 3) + (pixels.dtype == np.uint16)
            compression = 4 if jpeg_xr else 6 * zstd
            fields = b"DV", kind, file.tell(), 0, compression, factor > 1, len(axes)
            entry = struct.pack("<2siqiiB5xi", *fields) + b"".join(
                struct.pack("<4siifi", name, start, round(n * f), 0, n)
                for name, start, n, f in axes
            )
            if jpeg_xr:
                data = imagecodecs.jpegxr_encode(np.ascontiguousarray(pixels), level=jpeg_xr)
                data = data.replace(_XR_RGB, _XR_BGR, 1)
            else:
                data = np.atleast_3d(pixels)[..., ::-1].tobytes()
            if zstd:
                apart = np.frombuffer(data, np.uint8).reshape(-1, pixels.itemsize).T.tobytes()
                data = bytes([3, 1, pixels.itemsize == 2]) + imagecodecs.zstd_encode(apart)
            attached = b"".join(map(_czi_mask, masks))
            header = (struct.pack("<iiq", 0, len(attached), len(data)) + entry).ljust(256, b"\0")
            file.write(segment(b"ZISRAWSUBBLOCK", header + data + attached))
            entries.append(entry)
        metadata = file.tell()
        file.write(segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml))
        directory = file.tell()
        listing = struct.pack("<i124x", len(entries)) + b"".join(entries)
        file.write(segment(b"ZISRAWDIRECTORY", listing))
        file.seek(0)
        header = struct.pack("<ii40xiqqiq", 1, 0, 0, directory, metadata, 0, 0)
        file.write(segment(b"ZISRAWFILE", header.ljust(512, b"\0")))
    return path


def _czi_mask(valid):
    bits = np.packbits(valid, axis=1)
    content = struct.pack("<4I", *valid.shape[::-1], 0, bits.shape[1]) + bits.tobytes()
    return _CZI_MASK + struct.pack("<i", len(content)) + content


def write_lif(path, images, size=0.5):
    """Images by name: (H, W, 3) from a colour camera, or (channels, H, W) of fluorescence."""
    elements, blocks = "", b""
    for index, (name, image) in enumerate(images.items()):
        step = image.itemsize
        if image.shape[2] == 3:  # stored as blue, green, red, in rows that are padded
            height, width = image.shape[:2]
            rows = np.pad(image[..., ::-1].reshape(height, -1), ((0, 0), (0, 2)))
            strides, planes = (3 * step, rows.strides[0]), [(3 - i, i * step) for i in range(3)]
        else:
            (count, height, width), rows = image.shape, image
            strides = step, width * step
            planes = [(0, i * height * width * step) for i in range(count)]
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="{8 * step}" Min="0" '
            f'Max="255" NameOfMeasuredQuantity="" Unit="" LUTName="{lut}" IsLUTInverted="0" '
            f'BytesInc="{start}" BitInc="0"/>'
            for (tag, start), lut in zip(planes, ("Blue", "Green", "Red"), strict=False)
        )
        axes = "".join(
            f'<DimensionDescription DimID="{number}" NumberOfElements="{side}" Origin="0" Unit="m" '
            f'Length="{(side - 1) * size}e-6" BytesInc="{stride}" BitInc="0"/>'
            for number, side, stride in zip((1, 2), (width, height), strides, strict=True)
        )
        block = f"MemBlock_{index}"
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{axes}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{rows.nbytes}" MemoryBlockID="{block}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 0, 0x2A, rows.nbytes, 0x2A, len(block))
        blocks += block.encode("utf-16-le") + rows.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data><Experiment/></Data>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml))
    path.write_bytes(header + xml.encode("utf-16-le") + blocks)
    return path


def write_nd2(path, positions, *, dyes=(), size=0.5, packed=False):
    """(H, W, 3) images by their positions' names: colour, or else a channel for each dye."""

    def field(name, value):
        kind = {bool: 1, int: 2, float: 6, str: 8, dict: 11}[type(value)]
        head = bytes([kind, len(name) + 1]) + f"{name}\0".encode("utf-16-le")
        if isinstance(value, dict):
            body = b"".join(field(*item) for item in value.items())
            sizes = struct.pack("<IQ", len(value), len(head) + 12 + len(body))
            return head + sizes + body + bytes(8 * len(value))
        if isinstance(value, str):
            return head + f"{value}\0".encode("utf-16-le")
        return head + struct.pack({1: "<?", 2: "<i", 6: "<d"}[kind], value)

    def chunk(name, data, room=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(data)) + name.ljust(room, b"\0") + data

    first = next(iter(positions.values()))
    planes = [{"sDescription": dye, "uiCompCount": 1, "uiModalityMask": 1} for dye in dyes]
    planes = planes or [{"sDescription": "RGB", "uiCompCount": 3, "uiModalityMask": 2}]
    probe = {"m_ExcitationSpectrum": {"uiCount": 0}, "m_EmissionSpectrum": {"uiCount": 0}}
    planes = [plane | {"pFluorescentProbe": probe} for plane in planes]
    attributes = {
        "uiHeight": first.shape[0], "uiWidth": first.shape[1], "uiComp": 3,
        "uiWidthBytes": first[0].nbytes, "uiBpcInMemory": 8 * first.itemsize,
        "uiBpcSignificant": 8 * first.itemsize, "uiSequenceCount": len(positions),
        "eCompression": 0 if packed else 2,
    }  # fmt: skip
    listed = {"uiCount": len(planes), "sPlaneNew": {f"a{i}": p for i, p in enumerate(planes)}}
    picture = {"bCalibrated": bool(size), "dCalibration": size or 1.0, "sPicturePlanes": listed}
    points = {f"i{i}": {"dPosName": name} for i, name in enumerate(positions)}
    chunks = {
        b"ImageAttributesLV!": field("SLxImageAttributes", attributes),
        b"ImageMetadataSeqLV|0!": field("SLxPictureMetadata", picture),
        b"ImageMetadataLV!": field("SLxExperiment", {"eType": 2, "uLoopPars": {"Points": points}}),
    }
    for index, image in enumerate(positions.values()):
        data = (image if dyes else image[..., ::-1]).tobytes()
        chunks[b"ImageDataSeq|%d!" % index] = bytes(8) + (zlib.compress(data) if packed else data)
    content, places = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64), 32), b""
    for name, data in chunks.items():
        places += name + struct.pack("<QQ", len(content), len(data))
        content += chunk(name, data)
    places += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", places))
    return path


def write_vsi(path, images, size=0.5, side=64, **tiling):
    """(H, W, 3) images by name, as pyramids of two levels of tiles."""

    def volume(*fields):
        content = struct.pack("<HHIqII", 24, 21321, 0, 24, len(fields), 0)
        for index, (kind, tag, data) in enumerate(fields, 1):
            following = (len(content) + 16 + len(data)) * (index < len(fields))
            content += struct.pack("<iiiI", kind, tag, following, len(data)) + data
        return content

    def nested(tag, *fields):
        return 0x10000001, tag, volume(*fields)

    stacks = []
    for index, (name, image) in enumerate(images.items(), 1):
        boundary = 259, 2053, struct.pack("<4i", 0, 0, *image.shape[1::-1])
        frame = nested(2002, nested(2018, boundary, (5, 20005, struct.pack("<i", 1))))
        properties = nested(
            2005,
            (8192, 2030, f"{name}\0".encode("utf-16-le")),
            (5, 2074, struct.pack("<i", name == "Overview")),
            (260, 2019, struct.pack("<2d", size, size)),
            (13, 2020, "10^-6m^1".encode("utf-16-le")),
        )
        stacks.append(nested(2001, frame, properties))
        _write_ets(
            path.with_name(f"_{path.stem}_") / f"stack{index}" / "frame_t.ets",
            image,
            side,
            **tiling,
        )
    tree = volume(nested(2000, *stacks))
    tree += bytes(len(tree) % 2)
    # It is a TIFF too: here of one black pixel, with the tree between its header and its tags.
    tags = {256: 1, 257: 1, 258: 8, 259: 1, 262: 1, 273: 11, 277: 1, 278: 1, 279: 1}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    header = struct.pack("<2sHI", b"II", 42, 8 + len(tree))
    path.write_bytes(header + tree + struct.pack("<H", len(tags)) + entries + bytes(4))
    return path


def _write_ets(path, image, side, raw=None, skipped=()):
    """Tiles are JPEG, or ``raw`` as "rgb" or "bgr". ``skipped`` has rows and columns."""
    start, data, table = 64 + 228, b"", []
    for level in range(2):
        for y, x, tile in tiles_of(image[:: 2**level, :: 2**level], side):
            room = (0, side - tile.shape[0]), (0, side - tile.shape[1]), (0, 0)
            if not level and (y // side, x // side) in skipped:
                continue
            tile = np.pad(tile, room, "edge")[..., :: -1 if raw == "bgr" else 1]
            packed = tile.tobytes() if raw else imagecodecs.jpeg8_encode(tile, level=98)
            place = x // side, y // side, level, start + len(data), len(packed)
            table.append(struct.pack("<4x3iqI4x", *place))
            data += packed
    header = struct.pack("<4s3IQI4xQI", b"SIS", 64, 2, 3, 64, 228, start + len(data), len(table))
    described = struct.pack(
        "<4s9I108x2I", b"ETS", 0, 2, 3, 3, 0 if raw else 2, 98, side, side, 1, raw == "bgr", 1
    )
    path.parent.mkdir(parents=True)
    path.write_bytes(header.ljust(64, b"\0") + described.ljust(228, b"\0") + data + b"".join(table))


def write_dicom(folder, image, names, series, size=0.5, side=32):
    """A slide as one file for each name, each half as large as the one before."""
    folder.mkdir(parents=True, exist_ok=True)
    for depth, name in enumerate(names):
        level = image[:: 2**depth, :: 2**depth]
        padded = np.pad(level, [(0, -n % side) for n in level.shape[:2]] + [(0, 0)])
        frames = [tile for _, _, tile in tiles_of(padded, side)]
        data, measures, group = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
        data.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
        data.SeriesInstanceUID = f"2.25.{series}"
        data.set_pixel_data(np.squeeze(frames), "RGB", 8, generate_instance_uid=True)
        data.NumberOfFrames, data.DimensionOrganizationType = len(frames), "TILED_FULL"
        data.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
        data.TotalPixelMatrixRows, data.TotalPixelMatrixColumns = level.shape[:2]
        measures.PixelSpacing = [size * 2**depth / 1000] * 2
        group.PixelMeasuresSequence = [measures]
        data.SharedFunctionalGroupsSequence = [group]
        data.save_as(folder / name, enforce_file_format=True)
    return folder / names[0]


def write_scn(path, image, size=0.5):
    """A Leica slide, whose scan lies 64 pixels from the corner of the glass."""
    (height, width), step = image.shape[:2], round(size * 1000)
    xml = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="{(width + 200) * step}" sizeY="{(height + 200) * step}"><image>'
        f'<pixels><dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>'
        f'<view sizeX="{width * step}" sizeY="{height * step}" offsetX="{64 * step}" '
        f'offsetY="{64 * step}"/><scanSettings><illuminationSettings><illuminationSource>'
        "brightfield</illuminationSource></illuminationSettings>"
        "<objectiveSettings><objective>20</objective></objectiveSettings></scanSettings>"
        "</image></collection></scn>"
    )
    resolution = {"resolution": (1e4 / size,) * 2, "resolutionunit": "centimeter"}
    tifffile.imwrite(path, image, tile=(32, 32), description=xml, metadata=None, **resolution)
    return path


def write_ndpi(path, image, *, at=(0, 0), depths=(0,), dye=None):
    """A Hamamatsu scan of 0.5 µm pixels, whose middle is ``at`` nanometres from the glass's."""
    # One restart interval for each row of blocks, as OpenSlide needs.
    stream = io.BytesIO()
    Image.fromarray(image).save(stream, "JPEG", quality=95, subsampling=0, restart_marker_rows=1)
    jpeg = stream.getvalue()
    jpeg += bytes(len(jpeg) % 2)
    extra = (
        struct.pack("<3H2I", 8, 8, 8, 20000, 1)
        + b"Hamamatsu\0"
        + (dye or "").encode().ljust(32, b"\0")
    )
    start = 12 + len(jpeg)
    content = struct.pack("<2sHQ", b"II", 42, start + len(extra)) + jpeg + extra
    for index, depth in enumerate(depths, 1):
        height, width = image.shape[:2]
        tags = [(256, 4, 1, width), (257, 4, 1, height), (258, 3, 3, start), (259, 3, 1, 7)]
        tags += [(262, 3, 1, 6), (271, 2, 10, start + 14), (273, 4, 1, 12), (277, 3, 1, 3)]
        tags += [(278, 4, 1, height), (279, 4, 1, len(stream.getvalue()))]
        tags += [(282, 5, 1, start + 6), (283, 5, 1, start + 6), (296, 3, 1, 3), (65420, 4, 1, 1)]
        tags += [(65421, 11, 1, int(np.float32(20).view(np.int32)))]
        tags += [(65422, 9, 1, at[0]), (65423, 9, 1, at[1]), (65424, 9, 1, depth)]
        tags += [(65434, 2, 32, start + 24)] * bool(dye)
        following = (len(content) + 10 + 16 * len(tags)) * (index < len(depths))
        content += struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHIi", *t) for t in tags)
        content += struct.pack("<Q", following) + bytes(4 * len(tags))
    path.write_bytes(content)
    return path
