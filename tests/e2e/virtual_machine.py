"""Runs a script as root under a real kernel of Debian 12, emulated by qemu, with no network.

The machine's root is a folder of this host, by default the whole of it, under a layer in memory
that takes all changes. So the script may set what the kernel offers, and may cut the power."""
import fcntl
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, FIXTURES, ROOT, run

MACHINES = BUILD / "machines"
DRIVERS = ["virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "overlay", "crc32c_generic", "ext4"]
EMULATORS = {
    "amd64": (["qemu-system-x86_64", "-cpu", "max"], "ttyS0"),
    # This processor signs return addresses, with an algorithm that is quick to emulate.
    "arm64": (["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on"],
              "ttyAMA0"),
}


@dataclass
class Outcome:
    status: int | None  # None if the script cut the power
    output: str


def made_once(name, make):
    """The path `name` among the machines' files, which `make` creates if no earlier run did."""
    MACHINES.mkdir(parents=True, exist_ok=True)
    path, done = MACHINES / name, MACHINES / f"{name}.done"
    with open(MACHINES / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            make(path)
            done.touch()
    return path


def unpack_debian(architecture, folder, packages):
    """apt gets the caller's environment, which may name a proxy or a mirror."""
    run(ROOT / "mk/unpack-debian.sh", architecture, folder, *packages, env=dict(os.environ),
        timeout=1800)


def in_loading_order(names, files, order):
    """Adds to `order` each driver that is a file, after those that it depends on."""
    for name in names:
        file = files.get(name.replace("-", "_"))
        if file and file not in order:
            needs = re.search(rb"\0depends=([^\0]*)", file.read_bytes())[1].decode()
            in_loading_order(filter(None, needs.split(",")), files, order)
            order.append(file)
    return order


def make_kernel(architecture, folder):
    """Fills the folder with `kernel`, and with `initial`, the first file system."""
    unpacked, initial = folder / "unpacked", folder / "files"
    unpack_debian(architecture, unpacked, [f"linux-image-{architecture}", "busybox-static"])
    [kernel] = unpacked.glob("boot/vmlinuz-*")
    shutil.copy(kernel, folder / "kernel")
    (initial / "drivers").mkdir(parents=True, exist_ok=True)
    files = {path.stem.replace("-", "_"): path for path in unpacked.glob("usr/lib/modules/**/*.ko")}
    for number, driver in enumerate(in_loading_order(DRIVERS, files, [])):
        shutil.copy(driver, initial / "drivers" / f"{number:02}.ko")
    shutil.copy(unpacked / "bin/busybox", initial)
    shutil.copy(FIXTURES / "machines/init.sh", initial / "init")
    run("sh", "-ec", "find . | cpio --quiet --create --format=newc >../initial", cwd=initial)
    for done_with in unpacked, initial:
        shutil.rmtree(done_with)


def make_disk(path, size="1G"):
    """An empty ext4 image."""
    run("mkfs.ext4", "-q", path, size)
    return path


def boot(script, folder, architecture="amd64", root="/", disk=None, timeout=900):
    """Runs the text `script` with bash. It starts in /job, which is the host's `folder`: what it
    writes there is out of the machine at once. The image `disk` is mounted at /disk. The command
    `cut-power` stops the machine with nothing written back."""
    start = made_once(f"kernel-{architecture}", lambda path: make_kernel(architecture, path))
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "script").write_text(script)
    (folder / "status").unlink(missing_ok=True)
    emulator, console = EMULATORS[architecture]
    shared = "local,security_model=none,multidevs=remap"
    result = run(*emulator, "-smp", "2", "-m", "3G", "-nic", "none", "-nographic", "-no-reboot",
                 "-kernel", start / "kernel", "-initrd", start / "initial",
                 "-append", f"console={console} loglevel=3 panic=-1",
                 "-virtfs", f"{shared},mount_tag=root,readonly=on,path={root}",
                 "-virtfs", f"{shared},mount_tag=job,path={folder}",
                 *(["-drive", f"if=virtio,format=raw,file={disk}"] if disk else []),
                 timeout=timeout)
    assert (folder / "status").exists(), f"the machine did not run the script:\n{result.stdout}"
    status = (folder / "status").read_text().strip()
    return Outcome(None if status == "cut" else int(status),
                   (folder / "output").read_text(errors="replace"))
