"""What the console and the page say when the engines could not be compared."""

NO_CROSS_CHECK = (
    "There was no cross-check of the engines, since Mahimahi was unavailable. To get one, install "
    "Mahimahi or name a mirror that holds Debian 11 in CELLBENCH_DEBIAN_MIRROR, install any "
    'packages that "cellbench doctor" names, and run the experiment again.'
)
