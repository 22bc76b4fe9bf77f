from tests.tui.support import open_app


async def test_export_figure_writes_file_and_confirms_overwrite(
    spanish_workspace, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hoja.tex").write_text("my paper")
    async with open_app(spanish_workspace, word="hoja") as user:
        await user.wait_for_text("hoja · 4 senses")
        await user.press_keys("e", "enter")
        assert "<svg" in (tmp_path / "hoja.svg").read_text("utf-8")
        await user.press_keys("e", *["backspace"] * 3, *"png", "enter")
        await user.wait_for_text("hoja.png")
        assert "“hoja.png” must end in" in user.notification_text
        await user.press_keys(*["backspace"] * 3, *"tex", "enter", "n")
        assert (tmp_path / "hoja.tex").read_text() == "my paper"
        await user.press_keys("e", *["backspace"] * 3, *"tex", "enter", "y")
        assert "tikzpicture" in (tmp_path / "hoja.tex").read_text("utf-8")
