import gymnasium
import meanpath
import numpy as np
import pandas
import pyarrow
import pytest
import scipy.sparse

COLUMNS = ["state", "action", "next_state", "probability", "reward"]
ROWS = [(0, 0, 1, 1.0, 1.0), (0, 1, 2, 1.0, 0.0), (1, 0, 2, 1.0, -1.0), (2, 0, 0, 1.0, 3.0)]
FEATURES = pandas.DataFrame({"wall": [True, False, True], "height": [0.19, 0.8, 1.51]})


def limit(features):
    experiment = {
        "model": {"transitions": ROWS, "discount": 0.9},
        "features": {"states": features},
        "algorithm": [{"name": "td", "step": {"scale": 1}}],
    }
    return meanpath.check(experiment).cases[0].limit


def values(**model):
    return meanpath.inspect({"model": {"discount": 0.9, **model}}).optimal_values


def test_features_meet_states_by_their_labels_in_frames_and_in_the_files_of_pandas(tmp_path):
    expected, shuffled = limit(FEATURES.to_numpy(float)), FEATURES.iloc[[2, 0, 1]]
    labeled = shuffled.rename_axis("state")
    shuffled.to_csv(tmp_path / "x.csv")
    labeled.to_excel(tmp_path / "x.xlsx", startrow=2, startcol=1)
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.csc_array(FEATURES.to_numpy(float)))
    for features in [
        FEATURES,
        shuffled,
        shuffled.rename_axis("cell"),
        shuffled.reset_index(),
        labeled.reset_index().convert_dtypes(),
        labeled.to_records(),
        pyarrow.Table.from_pandas(labeled),
        *tmp_path.iterdir(),
    ]:
        np.testing.assert_array_equal(limit(features), expected)
    np.testing.assert_array_equal(limit(shuffled["height"]), limit(FEATURES[["height"]]))


def test_what_is_doubtful_or_masked_is_refused():
    counting = FEATURES.assign(wall=[0, 1, 2])
    with pytest.raises(meanpath.InputError, match="index = false"):
        limit(counting)
    settled = limit({"table": counting, "index": False})
    np.testing.assert_array_equal(settled, limit(counting.to_numpy()))
    with pytest.raises(meanpath.InputError, match="feature 1 of state 1 is missing"):
        limit(np.ma.masked_equal(FEATURES.to_numpy(float), 0.8))


def test_transitions_may_be_a_frame_an_array_or_a_long_list():
    expected, frame = values(transitions=ROWS), pandas.DataFrame(ROWS, columns=COLUMNS)
    split = [(s, a, t, p / 500, r) for s, a, t, p, r in ROWS for _ in range(500)]
    for rows in [
        np.array(ROWS),
        split,
        pandas.DataFrame(ROWS),
        frame[COLUMNS[::-1]],
        frame.set_index(["state", "action"]),
    ]:
        np.testing.assert_allclose(values(transitions=rows), expected, rtol=1e-12)
    with pytest.raises(meanpath.InputError, match="row 2000 has 2 entries"):
        values(transitions=[*split, (0, 1)])
    names = {0: "a", 1: "b", 2: "c"}
    named = frame.assign(state=frame.state.map(names), next_state=frame.next_state.map(names))
    assert meanpath.inspect(named, discount=0.9).state_names == ["a", "b", "c"]
    with pytest.raises(meanpath.InputError, match=r"row 2: the probabilities of .* sum to 0\.5"):
        values(transitions=frame.assign(probability=[1, 1, 0.5, 1]))


def test_the_pair_form_of_quantecon_is_the_same_model():
    states, actions, following, _, rewards = map(np.array, zip(*ROWS, strict=True))
    chances = scipy.sparse.csr_array(np.eye(3)[following])
    found = values(probabilities=chances, rewards=rewards, s_indices=states, a_indices=actions)
    np.testing.assert_array_equal(found, values(transitions=ROWS))
    pairs = pandas.DataFrame(ROWS, columns=COLUMNS).iloc[[2, 0, 3, 1]]
    series = {"rewards": pairs.reward, "s_indices": pairs.state, "a_indices": pairs.action}
    np.testing.assert_array_equal(
        values(probabilities=np.eye(3)[pairs.next_state], **series), found
    )


def test_workbooks_may_have_merged_labels_but_no_formula_without_a_result(tmp_path):
    pandas.DataFrame(ROWS, columns=COLUMNS).set_index(COLUMNS[:3]).to_excel(tmp_path / "m.xlsx")
    np.testing.assert_array_equal(values(file=tmp_path / "m.xlsx"), values(transitions=ROWS))
    FEATURES.assign(height=[0.5, "=1/3", 2]).to_excel(tmp_path / "x.xlsx")
    with pytest.raises(meanpath.InputError, match="row 3: `height`: `a formula with no stored"):
        limit(tmp_path / "x.xlsx")


def test_an_environment_brings_its_transitions_and_its_start():
    cliff = meanpath.inspect(gymnasium.make("CliffWalking-v1"), discount=1)
    assert cliff.optimal_start_value == pytest.approx(-13)
    lake = meanpath.bisim(gymnasium.make("FrozenLake-v1"), discount=0.9)
    assert [5, 7, 11, 12, 15] in lake.classes
    assert lake.metric.shape == (16, 16)
    assert "time limit of 100 steps" in lake.notes[0]

    taxi = gymnasium.make("Taxi-v4").unwrapped
    assert "start_value" not in meanpath.inspect(taxi.P, discount=0.99)
    taxi.isd = vars(taxi).pop("initial_state_distrib")
    found = meanpath.inspect(taxi, discount=0.99)
    assert found.optimal_start_value == pytest.approx(6.327, abs=1e-3)


def test_a_wrapper_is_refused_by_name_unless_it_only_watches_or_has_a_table():
    wrappers, cliff = gymnasium.wrappers, gymnasium.make("CliffWalking-v1")
    doubled = wrappers.TransformReward(cliff, lambda reward: 2 * reward)
    for wrapped, name in [
        (wrappers.RecordEpisodeStatistics(doubled), "TransformReward"),
        (wrappers.StickyAction(cliff, 0.5), "StickyAction"),
        (gymnasium.make("FrozenLake-v1", max_episode_steps=5), "TimeLimit"),
        (gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
    ]:
        with pytest.raises(meanpath.InputError, match=name):
            meanpath.inspect(wrapped, discount=1)
    doubled.P = {
        state: {a: [(p, s, 2 * r, end) for p, s, r, end in found] for a, found in actions.items()}
        for state, actions in cliff.unwrapped.P.items()
    }
    watched = wrappers.RecordEpisodeStatistics(doubled)
    assert meanpath.inspect(watched, discount=1).optimal_values[36] == pytest.approx(-26)
