from esltr.cli import main

main(prog_name="esltr")
