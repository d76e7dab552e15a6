from Cython.Build import cythonize
from setuptools import Extension, setup

import pysmooth

include = [pysmooth.get_include()]
extension = Extension("cloud", ["cloud.pyx"], include_dirs=include)
setup(ext_modules=cythonize([extension], include_path=include, build_dir="build"), py_modules=[])
