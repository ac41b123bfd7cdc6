# What `cmake --install` puts where. The layout is fixed: the links and the CMake package find the program by it.
install(TARGETS hotfeed DESTINATION bin)
install(FILES ${HOTFEED_PACKAGE_FILES} ${PROJECT_BINARY_DIR}/hotfeed-config-version.cmake
        DESTINATION share/cmake/hotfeed)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/hotfeed)
install(DIRECTORY docs DESTINATION share/doc/hotfeed)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/installed-links)
foreach(name ${HOTFEED_DROP_IN_NAMES})
  file(CREATE_LINK ../../../bin/hotfeed ${PROJECT_BINARY_DIR}/installed-links/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/installed-links/${name} DESTINATION libexec/hotfeed/drop-in)
endforeach()

if(HOTFEED_GENERATED)
  install(FILES ${HOTFEED_GENERATED}/hotfeed.1 DESTINATION share/man/man1)
  install(FILES ${HOTFEED_GENERATED}/hotfeed.bash DESTINATION share/bash-completion/completions RENAME hotfeed)
  # Below /usr, Debian's zsh looks in a folder of its own.
  install(CODE [[
    set(zsh_folder site-functions)
    if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
      set(zsh_folder vendor-completions)
    endif()]])
  install(FILES ${HOTFEED_GENERATED}/_hotfeed DESTINATION "share/zsh/\${zsh_folder}")
endif()

install(FILES deploy/systemd/hotfeed-agent@.service deploy/systemd/hotfeed-compact.service
              deploy/systemd/hotfeed-compact.timer DESTINATION lib/systemd/system)
install(SCRIPT cmake/install-units.cmake)
install(FILES deploy/systemd/hotfeed.sysusers DESTINATION lib/sysusers.d RENAME hotfeed.conf)
install(FILES deploy/systemd/hotfeed.tmpfiles DESTINATION lib/tmpfiles.d RENAME hotfeed.conf)
install(FILES deploy/systemd/hotfeed.env deploy/systemd/pausing.conf DESTINATION share/hotfeed)
