/* Takes main from an archive, such as libgtest_main.a, or else from googletest_entry.cpp. */
EXTERN(main)
PROVIDE_HIDDEN(main = gputest_googletest_main);
