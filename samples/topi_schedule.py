"""A unittest case that applies a table of schedule steps to a TOPI workload."""

import unittest

from tvm import s_tir, te, topi


def workload(rows, columns):
    signal = te.placeholder((rows, columns), name="signal")
    gain = te.placeholder((columns,), name="gain")
    amplified = topi.multiply(signal, gain)
    rectified = topi.abs(amplified)
    compressed = topi.sqrt(rectified)
    energy = topi.sum(compressed, axis=1)
    return te.create_prim_func([signal, gain, topi.log(energy)])


class EnvelopeSchedule(unittest.TestCase):
    def setUp(self):
        self.schedule = s_tir.Schedule(workload(24, 40))
        root = self.schedule.get_sblock("root")
        self.amplify, self.rectify, self.compress, self.total, self.logarithm = self.schedule.get_child_blocks(root)

    def loop(self, block, depth):
        return self.schedule.get_loops(block)[depth]

    def test_blocks_are_found(self):
        self.assertEqual(len(self.schedule.get_loops(self.total)), 2)

    def test_partition(self):
        steps = [
            lambda s: s.split(self.loop(self.total, 1), [None, 8]),
            lambda s: s.parallel(self.loop(self.total, 0)),
            lambda s: s.vectorize(self.loop(self.logarithm, 0)),
            lambda s: s.unroll(self.loop(self.amplify, 1)),
            lambda s: s.compute_at(self.rectify, self.loop(self.compress, 0)),
            lambda s: s.loop_partition(self.loop(self.compress, 0), [8, None]),
            lambda s: s.cache_write(self.total, 0, "local"),
        ]
        for step in steps:
            step(self.schedule)
        self.assertIn("T.parallel", self.schedule.mod.script())


if __name__ == "__main__":
    unittest.main()
