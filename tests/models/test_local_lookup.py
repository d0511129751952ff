from handraise.models.local.lookup import Lookup


def test_a_guess_follows_the_longest_and_then_the_latest_match():
    tokens = [1, 2, 3, 4, 9, 2, 5, 6, 1]
    lookup = Lookup(tokens)
    assert lookup.guess(2) == [2, 3]
    tokens.append(2)
    assert lookup.guess(2) == [3, 4]
    tokens.append(7)
    assert lookup.guess(2) == []
    tokens.append(2)
    assert lookup.guess(5) == [7, 2, 7, 2, 7]
