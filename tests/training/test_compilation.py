from types import SimpleNamespace

from idnt_jax.training import compilation


def test_entries_that_were_cut_short_are_dropped(tmp_path, monkeypatch):
    settings = {"jax_compilation_cache_dir": None}
    config = SimpleNamespace(**settings, update=settings.__setitem__)
    alone = SimpleNamespace(is_initialized=lambda: False)
    jax = SimpleNamespace(config=config, distributed=alone)
    monkeypatch.setattr(compilation, "sys", SimpleNamespace(modules={"jax": jax}))
    monkeypatch.setenv("IDNT_CACHE_DIR", str(tmp_path))
    (folder := tmp_path / "compiled").mkdir()
    for name, size in {"killed": 0, "full disk": 8192, "whole": 9001}.items():
        (folder / name).write_bytes(bytes(size))
    compilation.enable_compilation_cache()
    assert [entry.name for entry in folder.iterdir()] == ["whole"]
    assert settings["jax_compilation_cache_dir"] == str(folder)
