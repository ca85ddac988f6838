"""Hashes. The numbers are TensorFlow's."""

import numpy as np

from tests.ops.table import Error, Row

HASHES = [
    ("StringToHashBucketFast", {}),
    ("StringToHashBucket", {}),
    ("StringToHashBucketStrong", {"key": [123, -456]}),
]
MOST_BUCKETS = 2**63 - 1

# By length, at both ends of each range that an algorithm treats alike.
BUCKETS = {
    0: (1936946117179621456, 105434511174508092, 4751507944081487622),
    1: (2548136486307002902, 5518846196364663436, 5622550728074609135),
    3: (5651265781008902583, 8055750712856410712, 3755840684397854653),
    4: (3869748081625588419, 3924608415547845486, 6966315806711967294),
    7: (5789958456961190265, 6238647085208624802, 9054219270020798906),
    8: (2565020104337777792, 1138376449921076164, 333052915333885564),
    16: (5551259610682410302, 5299432872742286579, 513343079830918792),
    17: (2009124817744598275, 8679010878577513388, 3944488309449140296),
    32: (8459097270836798543, 2886013601004327787, 5967608427762797545),
    33: (3312510824591907149, 7545549477721593147, 6362939961035146551),
    64: (8728145683271506245, 1049527335648933567, 3134216584292397550),
    65: (7446248156659359240, 4292415991554393840, 25205921807750385),
    128: (7955664268402684829, 4683918575904825447, 3518106806721887539),
    129: (3494523031752559467, 1501445650147704832, 2645564341679726578),
    300: (312808819179951151, 7342670519733534153, 5808218699059585345),
}
# Over every length up to 300, modulo 2**64.
SUMS_OF_BUCKETS = (11872366241551910041, 18195017217213982464, 7531146696713804439)


def message(length):
    return bytes((7 * i * i + 31 * i + 131) % 256 for i in range(length))


def rows():
    messages = np.array([message(length) for length in BUCKETS], object)
    for (op, attrs), buckets in zip(HASHES, np.int64(list(BUCKETS.values())).T, strict=True):
        yield Row(op, [messages], buckets, num_buckets=MOST_BUCKETS, **attrs)
        yield Row(op, [b"a"], Error("must be positive"), num_buckets=0, **attrs)
    yield Row("StringToHashBucketFast", [[[b"Hello", b"TensorFlow", b"2.x"]]], np.int64([[0, 2, 2]]), num_buckets=3)
    yield Row("StringToHashBucketStrong", [b"a"], Error("2 numbers"), num_buckets=3, key=[1])

    of_nothing = np.array([0x9AE16A3B2F90404F], np.uint64).view(np.uint8)
    yield Row("Fingerprint", [[b""], b"farmhash64"], of_nothing[None])
    yield Row("Fingerprint", [np.zeros((2, 0), np.float32), b"farmhash64"], np.stack([of_nothing] * 2))
    yield Row("Fingerprint", [[1], b"md5"], Error("must be 'farmhash64'"))
    yield Row("Fingerprint", [1, b"farmhash64"], Error("rank 1 or more"))
