from chainkit.tui.clock import MAX_IDLE_SECONDS, ActiveClock


def create_clock(*timestamps):
    return ActiveClock(iter(timestamps).__next__)


def test_active_clock_caps_idle_time():
    clock = create_clock(0, 4, 3600)
    clock.record_activity()
    assert clock.pop_active_seconds() == 4 + MAX_IDLE_SECONDS


def test_active_clock_excludes_paused_time():
    clock = create_clock(0, 2, 20, 23, 24)
    clock.pause_timing()
    clock.record_activity()
    assert (clock.pop_active_seconds(), clock.pop_active_seconds()) == (5, 1)
