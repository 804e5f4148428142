import multiprocessing

if __name__ == "__main__":
    child = multiprocessing.get_context("forkserver").Process(target=int)
    child.start()
    child.join()
    print(child.exitcode)
