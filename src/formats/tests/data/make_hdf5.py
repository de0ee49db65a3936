"""Write, with h5py, the HDF5 files beside this script: the same datasets in the oldest layout and in the newest."""

from pathlib import Path

import h5py
import numpy as np

COUNTING = np.arange(20, dtype="f4").reshape(4, 5)

for version in "earliest", "latest":
    with h5py.File(Path(__file__).with_name(f"{version}.h5"), "w", libver=version) as file:
        file.attrs["title"] = "tiny"
        file["layer/big"] = COUNTING[0].astype(">i2")
        file["layer/big"].attrs["step"] = 7
        file["flags"], file["complex"] = np.array([True, False]), np.array(1 + 2j, "c8")
        file["words"], file["records"] = np.array([b"a"]), np.zeros(1, "f4,i2")
        file["loop"], file["alias"], file["outside"] = file, h5py.SoftLink("/flags"), h5py.ExternalLink("b.h5", "x")
        file.create_dataset("gzip", data=COUNTING, chunks=(3, 2), maxshape=(9, 9), compression="gzip", shuffle=True)
        file.create_dataset("lzf", data=np.arange(60, dtype="u1") % 3, maxshape=(None,), compression="lzf")
        file.create_dataset("holes", (2, 2), "i1", chunks=(1, 1), maxshape=(None, None), fillvalue=7)[1, 0] = 1

        bfloat16 = h5py.h5t.IEEE_F32LE.copy()
        bfloat16.set_fields(15, 7, 8, 0, 7)
        bfloat16.set_size(2)
        dataset = h5py.h5d.create(file.id, b"bfloat16", bfloat16, h5py.h5s.create_simple((5,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, COUNTING[0])
