import json
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.common import eventually, processes_with
from tests.support.podium import statuses, step

TIDY = "cleanup: [{ id: tidy, type: command, command: [echo, '{{.run.status}} {{.failed_step}}'] }]"
ASKING = "connectors: { web: { use: web } }\ntriggers:"


@pytest.fixture
def sleeper():
    """A shell line whose child escapes its process group, and the number to find it by."""
    marker = f"6{secrets.randbelow(10**9)}"
    return f"setsid sleep {marker} & sleep 600", f"sleep\0{marker}"


def test_steps_pass_values_on_and_a_skipped_step_leaves_none(podium):
    podium.configure("""
        - name: go
          on: manual
          inputs: { who: { required: true }, times: { type: integer, default: 2 } }
          steps:
            - { id: first, type: command, command: [printf, "%s", "{{.who}} x{{.inputs.times}}"] }
            - { id: never, if: times > 5, type: command, command: [echo, no] }
            - { type: command, command: [printf, "%s", "{{.first.stdout}}|{{.steps.never.outputs.stdout}}"] }
    """)

    run = podium.run("go", "--input", "who=a=b; $(c)")

    assert (run["status"], run["cost_usd"]) == ("ok", 0)
    assert statuses(run) == {"first": "ok", "never": "skipped", "step3": "ok"}
    assert step(run, "step3")["outputs"] == {"stdout": "a=b; $(c) x2|", "stderr": "", "exit_code": 0}
    assert json.loads(podium.cli("runs", "--data", podium.data, "--json").stdout) == [run]
    for arguments, said in [
        (["go"], "`who` is required"),
        (["go", "--input", "who=a", "--input", "times=many"], "not of type integer"),
        (["go", "--input", "woh=a"], "Did you mean `who`?"),
        (["og"], "no manual trigger"),
    ]:
        assert said in podium.cli("run", *arguments, "--config", podium.config, code=1).stderr
    assert list((podium.data / "workers").iterdir()) == []


@pytest.mark.parametrize(
    ("first", "code", "tidy"),
    [
        ("'true'", 0, "ok \n"),
        ("'false'", 3, "failed it\n"),
        ("no-such-program", 3, "failed it\n"),
        ("'{{len 1}}'", 3, "failed it\n"),
    ],
)
def test_the_first_failure_ends_the_run_and_cleanup_always_follows(podium, first, code, tidy):
    podium.configure(
        f"[{{ name: go, on: manual, {TIDY}, steps: [{{ id: it, type: command, command: [{first}] }}, {{ id: next, type: command, command: [ls] }}] }}]"
    )

    run = podium.run("go", code=code)

    assert ("next" in statuses(run)) is (code == 0)
    assert step(run, "tidy")["outputs"]["stdout"] == tidy


def test_a_timeout_kills_the_process_tree_and_runs_cleanup(podium, sleeper):
    podium.configure(
        f"[{{ name: go, on: manual, {TIDY}, steps: [{{ id: it, type: command, timeout: 1s, command: [sh, -c, 'echo begun; {sleeper[0]}'] }}] }}]"
    )

    run = podium.run("go", code=3)

    assert (step(run, "it")["error"], step(run, "it")["outputs"]["stdout"]) == ("timed out after 1s", "begun\n")
    assert statuses(run)["tidy"] == "ok"
    assert processes_with(sleeper[1]) == []


@pytest.mark.parametrize("how", ["podium cancel", "Ctrl-C"])
def test_a_cancel_kills_the_process_tree_and_runs_cleanup(podium, sleeper, how):
    podium.configure(
        f"[{{ name: go, on: manual, {TIDY}, steps: [{{ id: it, type: command, command: [sh, -c, '{sleeper[0]}'] }}] }}]"
    )
    running = podium.spawn("run", "go", "--config", podium.config, "--json")
    eventually(lambda: processes_with(sleeper[1]), "the step")

    if how == "Ctrl-C":
        running.send_signal(signal.SIGINT)
    else:
        podium.cli("cancel", json.loads(podium.cli("runs", "--json").stdout)[0]["id"])

    run = json.loads(running.communicate(timeout=30)[0])
    assert (running.returncode, run["status"]) == (3, "cancelled")
    assert step(run, "tidy")["outputs"]["stdout"] == "cancelled it\n"
    assert processes_with(sleeper[1]) == []
    assert "already ended" in podium.cli("cancel", run["id"], code=1).stderr


def test_cancelling_a_parked_run_closes_its_ask_and_cleanup_can_park_too(podium):
    ask = "uses: web.ask, options: { prompt: Sure? }"
    podium.configure(
        f"{ASKING} [{{ name: go, on: manual, steps: [{{ id: it, {ask} }}], cleanup: [{{ id: tidy, {ask} }}] }}]"
    )
    first = podium.open_ask(run_id := podium.serve().start("go"))

    podium.cli("cancel", run_id)

    assert podium.answer(run_id, "approve")["step"] == "tidy"
    assert statuses(podium.wait(run_id, "cancelled")) == {"it": "cancelled", "tidy": "ok"}
    assert "cancelled already" in podium.cli("approve", first["id"], code=1).stderr


def test_a_finished_step_never_repeats_and_a_run_keeps_its_revision(podium, mock, sleeper):
    counter = mock()
    count = f"[python3, -c, \"import http.client as h; c = h.HTTPConnection('127.0.0.1', 47100); c.request('GET', 'http://localhost:{counter.port}/NAME'); c.getresponse().read()\"]"
    podium.configure(f"""
        sandbox: {{ egress: "localhost:{counter.port}", private_hosts: "localhost:{counter.port}" }}
        connectors: {{ web: {{ use: web }} }}
        triggers:
          - name: go
            on: manual
            steps:
              - {{ type: command, command: {count.replace("NAME", "before")} }}
              - {{ uses: web.ask, options: {{ prompt: Go on? }} }}
              - {{ type: command, command: {count.replace("NAME", "after")} }}
              - {{ id: slow, type: command, timeout: 3s, command: [sh, -c, '{sleeper[0]}'] }}
    """)
    podium.answer(run_id := podium.serve().start("go"), "approve")
    eventually(lambda: processes_with(sleeper[1]), "the last step")

    podium.kill()
    podium.configure("triggers: []")

    assert "Step `slow`: timed out" in podium.serve().wait(run_id, "failed")["summary"]
    assert [request.path for request in counter.requests] == ["/before", "/after"]
    assert len(podium.trace(run_id, "step_started")) == 4


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_answers_that_race_the_parking_and_each_other_resume_a_run_once(podium, database, request):
    if database == "postgres":
        podium.env["PODIUM_DATABASE_URL"] = request.getfixturevalue("new_postgres_database")()
    asks = ", ".join(["{ uses: web.ask, options: { prompt: Sure? } }"] * 3)
    podium.configure(f"{ASKING} [{{ name: go, on: manual, steps: [{asks}] }}]")
    run_ids = [podium.serve().start("go"), *(podium.start("go") for _ in range(11))]
    accepted = []

    def answer_everything(_):
        headers = {"authorization": f"Bearer {podium.token}"}

        def all_answered():
            for ask in podium.api("GET", "/asks"):
                if podium.http.post(
                    f"/api/v1/asks/{ask['id']}/answer", json={"action": "approve"}, headers=headers
                ).is_success:
                    accepted.append(ask["id"])
            return len(accepted) >= 36

        eventually(all_answered)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(answer_everything, range(3)))

    assert all(len(podium.wait(run_id, "ok")["asks"]) == 3 for run_id in run_ids)
    assert len(accepted) == len(set(accepted)) == 36


def test_parked_runs_hold_no_slot(podium):
    podium.env["PODIUM_CONCURRENCY"] = "1"
    podium.configure(
        f"{ASKING} [{{ name: go, on: manual, steps: [{{ uses: web.ask, options: {{ prompt: Sure? }} }}] }}]"
    )
    podium.serve()

    assert len({podium.open_ask(podium.start("go"))["id"] for _ in range(5)}) == 5


@pytest.mark.parametrize("moment", ["working", "parked"])
def test_a_server_takes_over_the_run_of_a_foreground_command_that_died(podium, moment):
    marker = f"1.{secrets.randbelow(10**9)}"
    steps = f"{{ type: command, command: [sleep, '{marker}'] }}, {{ uses: web.ask, options: {{ prompt: Sure? }} }}"
    podium.configure(f"{ASKING} [{{ name: go, on: manual, steps: [{steps}] }}]")
    podium.serve()
    running = podium.spawn("run", "go", "--config", podium.config)
    run_id = podium.only_run()
    eventually(lambda: processes_with(f"sleep\0{marker}") if moment == "working" else podium.open_ask(run_id))

    running.kill()

    podium.answer(run_id, "approve")
    podium.wait(run_id, "ok")


def test_a_flood_of_output_is_cut_and_says_so(podium):
    podium.configure(
        "[{ name: go, on: manual, steps: [{ id: it, type: command, command: [sh, -c, 'yes | head -c 100M; echo end'] }] }]"
    )
    run = podium.serve().wait(podium.start("go"), "ok")

    kept = step(run, "it")["outputs"]["stdout"]
    assert kept.startswith("[… 104,601,604 characters left out …]")
    assert kept.endswith("y\nend\n")
    assert podium.trace(run["id"], "notice") == [{"text": "this step's trace is full; the rest is not kept"}]
