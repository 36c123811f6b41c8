"""The example page, in real Chromium."""

from statistics import fmean

from tests.lab import free_port, until
from tests.rollcast.dashboard.pages import opens


def test_a_person_can_play_it_and_a_policy_learns_it_through_a_reload(lab, chromium):
    port = free_port()
    flags = [f"--set=browser.port={port}", "--steps=8000", "--set=eval.interval=4000"]
    train = lab.start("train", "browser-example", f"--run-dir={lab.run_dir}", *flags)
    train.says(address := f"http://127.0.0.1:{port}/example")
    errors, tabs = [], [chromium.new_page() for _ in range(2)]

    for tab in tabs:
        tab.on("pageerror", lambda error: errors.append(error))
        until(lambda tab=tab: opens(tab, address))
    until(lambda: len(lab.table("episodes.csv")) > 40)
    tabs[0].reload()
    train.ends_with(0)

    episodes = lab.table("episodes.csv")
    returns = [float(row["return"]) for row in episodes if row["ending"] == "terminated"]
    assert fmean(returns[:15]) < 0 < 2 < fmean(returns[-20:])
    assert "Tab 3 has connected" in (lab.run_dir / "logs" / "actor-0.log").read_text()
    assert float(lab.table("evaluations.csv")[-1]["mean_return"]) > 2

    tabs[0].get_by_role("button", name="Play it yourself").click()
    tabs[0].keyboard.down("ArrowLeft")
    tabs[0].wait_for_function("game.paddle === -1")
    assert not errors
