"""Builds the Python package. libshmdis is needed only once the package is imported."""
import re
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildExtension(build_ext):
    """Links to an empty library with libshmdis's name, in whose place the loader later finds the real one."""

    def build_extension(self, ext: Extension) -> None:
        stand_in = f"{self.build_temp}/libshmdis.so"
        self.compiler.link_shared_object([], stand_in, extra_postargs=["-Wl,-soname,libshmdis.so.0"])
        ext.extra_link_args = ["-Wl,--no-as-needed", stand_in]
        super().build_extension(ext)


setup(
    version=re.findall(r"project\(shmdis VERSION (\S+)", Path("CMakeLists.txt").read_text())[0],
    packages=["shmdis"],
    package_dir={"": "client/python"},
    package_data={"shmdis": ["py.typed", "*.pyi"]},
    ext_modules=[
        Extension(
            "shmdis._native",
            sources=sorted(glob("client/python/native/*.cpp")),
            depends=glob("client/python/native/*.h"),
            include_dirs=["."],
            extra_compile_args=["-std=c++20", "-O2", "-g0", "-fvisibility=hidden", "-fno-plt"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildExtension},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
