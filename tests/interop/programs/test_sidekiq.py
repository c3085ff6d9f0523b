from pathlib import Path

from harness import background, eventually, run

JOBS = Path(__file__).with_name("sidekiq_jobs.rb")


def test_immediate_scheduled_and_failing_jobs(server):
    def ruby(code):
        return run("ruby", "-W0", "-r", JOBS, "-e", code, env=server.environment)

    with background("sidekiq", "--require", JOBS, "--concurrency", 4, env=server.environment):
        ruby("Record.perform_in(0.5, 100); 100.times { |number| Record.perform_async(number) }; Fail.perform_async")
        eventually(lambda: server.cli("LLEN", "done") == "101" and server.cli("ZCARD", "dead") == "1")
        assert sorted(int(number) for number in server.cli("LRANGE", "done", 0, -1).split()) == list(range(101))
        summary = ruby("p [Sidekiq::DeadSet.new.first['error_message'], Sidekiq::Stats.new.processes_size]")
        assert summary.splitlines()[-1] == '["on purpose", 1]'
