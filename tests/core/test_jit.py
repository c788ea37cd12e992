from napari_hueseg.core.jit import COMPILING, announcing_compilation, kernel


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    double, said = kernel(lambda x: 2 * x), []
    for _ in range(2):
        with announcing_compilation(said.append):
            assert (double(1), double(1.5)) == (2, 3)
    assert said == [COMPILING]
