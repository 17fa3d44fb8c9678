int on_device_alone(void);
