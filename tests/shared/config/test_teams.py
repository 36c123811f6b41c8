"""The sections for several agents, and for browser games."""

import pytest

from rollcast import settings
from rollcast.shared.config import layers
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory

BROWSER = ["env.id=browser", "browser.observation=4", "browser.actions.move=3"]


def config(*overrides, source=None):
    return settings.request(source, settings.Flags(), overrides).config()


def test_a_policys_own_settings_lie_over_the_algorithms_and_one_can_be_changed_alone():
    found = config("algo.gamma=0.5", "policies.hider.algo.epochs=7", source="hide-and-seek")
    hider, seeker = found.of("hider").algo, found.of("seeker").algo
    assert (hider.epochs, hider.entropy_bonus, hider.gamma) == (7, 0.01, 0.5)
    assert (seeker.epochs, seeker.entropy_bonus) == (found.algo.epochs, 0.001)
    assert layers.adopt(found.model_dump(), "stored") == found


def test_scripts_are_found_beside_the_config(tmp_path):
    (tmp_path / "bots.py").touch()
    (tmp_path / "c.yaml").write_text(
        "policies: {a: {player: 'bots.py:one'}}\n"
        "curriculum: {stages: [{name: s, opponents: {b: 'bots.py:two', c: a@past}}]}"
    )
    [players] = config(source=tmp_path / "c.yaml").opponents_by_stage
    names = [player.name for player in players.values()]
    assert names == [f"{tmp_path}/bots.py:one", f"{tmp_path}/bots.py:two", "a"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            ["policies.a.algo.gama=1"],
            "policies.a.algo.gama is no setting of flashsac. Did you mean gamma",
        ),
        (["policies.a.algo.gamma=2"], "policies.a.algo.gamma: Input should be less"),
        (["policies.a.algo.name=ppo"], "one algorithm serves a run"),
        (["policies.a.gamma=1"], "Unknown key policies.a.gamma. The keys there are agents, player"),
        (["policies.a=random"], "policies.a should be a table"),
        (["policies.a.player=rule.py"], "'rule.py' is no player"),
        (["policies.a.player=b@best"], "only @past"),
        (['curriculum.stages=[{name="a"},{name="a"}]'], "a name of its own"),
        (
            ['curriculum.stages=[{name="a", opponent={}}]'],
            "Unknown key curriculum.stages.0.opponent",
        ),
        (["curriculum.stages=[{kwargs={}}]"], "curriculum.stages.0.name: Field required"),
        (['curriculum.stages=[{name="a"}]', "eval.stage=b"], "no stage 'b'. The stages: a"),
        (["env.id=browser"], "needs browser.observation and browser.actions"),
        ([*BROWSER, "browser.actions.move=[1, 0]"], "the lower first"),
        ([*BROWSER, "browser.actions.move=yes"], "browser.actions cannot be 'yes'"),
        ([*BROWSER, "browser.host=0.0.0.0"], "Set browser.token"),
    ],
)
def test_a_mistake_is_named(overrides, message):
    with pytest.raises(UserError, match=message):
        config(*overrides)


def test_a_run_that_starts_from_another_inherits_its_game_but_not_another_algorithms_keys(tmp_path):
    earlier, directory = config("eval.stage=both", source="hide-and-seek"), RunDirectory(tmp_path)
    directory.commit(earlier, directory.identity_under(earlier, None))
    later = config(f"init.policy={tmp_path}", "algo.name=sac")
    assert (later.curriculum, later.eval.stage) == (earlier.curriculum, "both")
    assert later.of("hider").algo.hidden == earlier.algo.hidden


def test_a_policys_own_network_cannot_change_in_a_run_that_has_begun():
    with pytest.raises(UserError, match=r"policies\.a\.algo\.hidden cannot change"):
        layers.require_resumable(config(), config("policies.a.algo.hidden=[8]"))
