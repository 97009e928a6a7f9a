def write(folder, result, *a):
    folder.write_json("result.json", result.to_json())
    if result.pass_repro.text: folder.write("repro_pass.py", result.pass_repro.text)
