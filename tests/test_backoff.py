from edge_agoe.backoff import Backoff


def test_the_wait_doubles_up_to_the_longest_and_starts_again_after_a_success():
    backoff = Backoff(2, 10)
    assert [backoff.next() for _ in range(5)] == [2, 4, 8, 10, 10]
    backoff.reset()
    assert backoff.next() == 2
