"""Small made slides, and annotations for them."""

import json
from pathlib import Path

import cv2
import numpy as np
import tifffile


def picture(seed=0):
    """Glass, with 6 × 4 tiles of tissue from (128, 64), whose left half is dark."""
    pixels = np.full((512, 768, 3), 243, np.uint8)
    texture = cv2.resize(np.random.default_rng(seed).uniform(0.7, 1, (64, 96)), (384, 256))
    pixels[64:320, 128:512] = texture[..., None] * (235, 140, 200)
    pixels[64:320, 128:320] = pixels[64:320, 128:320] * (0.5, 0.4, 0.8)
    pixels[384:, :256] = (40, 150, 70)  # a pen's mark
    return pixels


def write_slide(name, *, mpp=0.5, seed=0, compression="jpeg"):
    Path(name).parent.mkdir(exist_ok=True)
    pixels, stated = picture(seed), f"|MPP = {mpp}" if mpp else ""
    options = {"tile": (240, 240), "compression": compression, "metadata": None}
    with tifffile.TiffWriter(name) as writer:
        writer.write(pixels, description=f"Aperio Image Library\n768x512{stated}", **options)
        writer.write(np.ascontiguousarray(pixels[::2, ::2]), description="Aperio", **options)
        label = np.full((64, 64, 3), (255, 0, 0), np.uint8)
        writer.write(label, description="Aperio\nlabel 64x64", subfiletype=1, metadata=None)
    return name


def area(name, left, top, right, bottom):
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"geometry": geometry, "properties": {"classification": {"name": name}}}


def annotate(slide, *features):
    Path("annotations").mkdir(exist_ok=True)
    point = {"geometry": {"type": "Point", "coordinates": [1, 1]}, "properties": {}}
    Path("annotations", f"{slide}.geojson").write_text(json.dumps({"features": [*features, point]}))


def write_tiff(name, *pictures, mpp=0.5, **options):
    """A plain tiled TIFF, or by its name an OME-TIFF, with a series for each picture."""
    Path(name).parent.mkdir(exist_ok=True)
    if mpp:
        options |= {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"}
    with tifffile.TiffWriter(name) as writer:
        for pixels in pictures:
            writer.write(pixels, tile=(128, 128), **options)
    return name


def write_dicom(folder):
    """One slide as two files, each a level of a single frame."""
    from pydicom import Dataset, FileMetaDataset, uid

    Path(folder).mkdir(parents=True)
    series = uid.generate_uid()
    for shrinkage, kind in ((1, ["ORIGINAL", "NONE"]), (2, ["DERIVED", "RESAMPLED"])):
        pixels, file = picture()[::shrinkage, ::shrinkage], Dataset()
        file.file_meta = FileMetaDataset()
        file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        file.SOPClassUID = uid.VLWholeSlideMicroscopyImageStorage
        file.SOPInstanceUID, file.SeriesInstanceUID = uid.generate_uid(), series
        file.ImageType = [kind[0], "PRIMARY", "VOLUME", kind[1]]
        file.set_pixel_data(np.ascontiguousarray(pixels), "RGB", 8)
        file.NumberOfFrames, file.DimensionOrganizationType = 1, "TILED_FULL"
        file.TotalPixelMatrixRows, file.TotalPixelMatrixColumns = pixels.shape[:2]
        measures, shared = Dataset(), Dataset()
        measures.PixelSpacing = [0.0005 * shrinkage] * 2
        shared.PixelMeasuresSequence = [measures]
        file.SharedFunctionalGroupsSequence = [shared]
        file.save_as(Path(folder, f"level{shrinkage}.dcm"), enforce_file_format=True)
