import numpy as np
import pytest
from PIL import Image

from idnt_jax.errors import InputError
from idnt_jax.readers import images
from idnt_jax.readers.images import check_image, find_images, read_image

IMAGES = ["007.png", "Big Dog.JPG", "cafe\u0301.jpg", "cats/1.jpg", "dogs/1.jpg", "dogs/v1.2.webp"]
OTHERS = ["007.txt", "blob", ".DS_Store", "._007.png", "__MACOSX/007.png", ".cache/007.png"]


@pytest.fixture
def folder(tmp_path):
    for name in IMAGES + OTHERS:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_listing_skips_litter_and_survives_a_link_loop(folder):
    (folder / "cats/loop").symlink_to(folder)
    ids, paths = find_images(folder, None)
    assert list(ids) == IMAGES
    assert paths == [folder / name for name in IMAGES]


@pytest.mark.parametrize(
    ("item", "file"),
    [
        ("007", "007.png"),
        ("blob", "blob"),
        ("cats/1.jpg", "cats/1.jpg"),
        ("dogs/1", "dogs/1.jpg"),
        ("v1.2", "dogs/v1.2.webp"),
        ("caf\u00e9", "cafe\u0301.jpg"),
        ("big dog.jpg", "Big Dog.JPG"),
        ("C:\\photos\\dogs\\1.jpg", "dogs/1.jpg"),
        ("https://example.org/a/Big%20Dog.JPG?signature=x/y#top", "Big Dog.JPG"),
        ("s3://bucket/cats/1.jpg", "cats/1.jpg"),
        ("/data/upload/3/0a1b2c3d-007.png", "007.png"),
        ("/data/local-files/?d=pets/dogs%2F1.jpg", "dogs/1.jpg"),
    ],
)
def test_an_id_finds_its_file(folder, item, file):
    ids, paths = find_images(folder, [item])
    assert (list(ids), paths) == ([item], [folder / file])


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["007", "7", ""], "no image for 2 of 3 items, such as '7', ''.* such as '007.png'"),
        (["1.jpg"], "'1.jpg' could be 'cats/1.jpg', 'dogs/1.jpg'"),
        (["a/007.png", "b/007.png"], "both match"),
    ],
)
def test_a_mismatch_is_explained(folder, items, message):
    with pytest.raises(InputError, match=message):
        find_images(folder, items)


def test_a_missing_or_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        find_images(tmp_path, None)
    with pytest.raises(InputError, match="is not a folder"):
        find_images(tmp_path / "absent", ["a"])


@pytest.mark.parametrize(
    ("mode", "colour", "name", "options", "expected"),
    [
        ("L", 90, "a.png", {}, (90, 90, 90)),
        ("1", 1, "a.png", {}, (255, 255, 255)),
        ("P", (10, 20, 30), "a.gif", {}, (10, 20, 30)),
        ("P", (10, 20, 30), "a.png", {"transparency": 0}, (255, 255, 255)),
        ("RGBA", (0, 0, 255, 51), "a.png", {}, (204, 204, 255)),
        ("LA", (0, 0), "a.png", {}, (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "a.jpg", {}, (0, 255, 255)),
        ("I;16", 257 * 90, "a.png", {}, (90, 90, 90)),
        ("I;16B", 257 * 90, "a.tif", {}, (90, 90, 90)),
        ("F", 0.2, "a.tif", {}, (51, 51, 51)),
        ("RGB", (10, 20, 30), "really_png.jpg", {"format": "PNG"}, (10, 20, 30)),
    ],
)
def test_every_mode_decodes_to_its_colour(tmp_path, mode, colour, name, options, expected):
    Image.new(mode, (4, 4), colour).save(tmp_path / name, **options)
    np.testing.assert_allclose(read_image(tmp_path / name).getpixel((1, 1)), expected, atol=1)


def test_a_photo_is_turned_upright_also_at_a_reduced_scale(tmp_path):
    photo = Image.new("RGB", (128, 64))
    photo.paste("white", (0, 0, 64, 64))
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.save(tmp_path / "a.jpg", exif=exif)
    pixels = np.asarray(read_image(tmp_path / "a.jpg", at_least=16))
    assert pixels.shape == (32, 16, 3)
    assert pixels[:14].min() > 240 > 15 > pixels[18:].max()


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    (tmp_path / "huge.pgm").write_bytes(b"P5 %d %d 255\n" % (side, side))
    with pytest.raises(InputError, match=f"huge.pgm has over {images.MAX_PIXELS:,} pixels"):
        check_image(tmp_path / "huge.pgm")


@pytest.mark.parametrize("name", ["007.png", "absent.png"])
def test_an_unreadable_image_is_named(folder, name):
    with pytest.raises(InputError, match=name):
        read_image(folder / name)
