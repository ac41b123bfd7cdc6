# cpack runs this before it packs. A strict umask would otherwise give a package whose folders only root can enter.
execute_process(COMMAND chmod -R u+w,go-w,a+rX "${CPACK_TEMPORARY_DIRECTORY}" COMMAND_ERROR_IS_FATAL ANY)
